"""Stated limits, well above real use. Input past one is refused at once."""

MIB = 2**20

MANIFEST_BYTES = 8 * MIB  # also a schema file
FILE_BYTES = 8192 * MIB  # one delivered file; also all that is unzipped from one
JSON_BYTES = 128 * MIB  # one file, which is parsed whole
JSON_DEPTH = 32  # of objects and lists in one record
GIT_BYTES = 1024 * MIB  # one version of a file, which is held in memory
GZIP_RATIO = 200  # of unpacked to packed bytes, where those are more than a chunk
COLUMNS = 2_000
MEASURES = 12  # of a feed, besides the four
FIELD_BYTES = MIB
ROW_BYTES = 8 * MIB
HEADER_BYTES = MIB
CHUNK_BYTES = 32 * MIB  # of a file that are read at once, and so the most that one segment holds
EXAMPLES = 5  # rows quoted in a refusal
SEARCH_PAGE = 10_000  # USAspending gathers rows in pages of this many, and cuts a download only between two
