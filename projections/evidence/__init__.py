"""Receipts, and the evidence pack that reconciles a history."""
