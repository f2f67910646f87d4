"""Text tables: CSV, TSV and columns between spaces, as people and their programs save them."""
