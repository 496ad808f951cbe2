"""Reading files: from bytes to a header and chunks of text rows. `forms.py` chooses the reader."""
