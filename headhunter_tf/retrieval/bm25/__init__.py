"""BM25 retrievers: the embedded index and Elasticsearch."""
