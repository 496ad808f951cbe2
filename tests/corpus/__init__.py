"""Synthetic releases of the `webtruffle` feed, with their answers, and synthetic USAspending downloads.

Nothing here imports `ledger` or `projections`, so a fault in the product cannot find its way into an answer.
"""
