"""A run of a graph under a thread's lease. Unlike JavaScript, Python has threads, and cannot abort a sync call."""
