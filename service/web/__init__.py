"""What every route shares: errors, request bodies, replies, keys, paging, metrics and probes."""
