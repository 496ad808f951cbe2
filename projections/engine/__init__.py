"""Running SQL: finding what it refers to, building what is missing, and keeping the result."""
