"""The live turn: a thread's lease, its drafts, and the panel's actions.

It has the modules of web/src/langgraph/run. What differs is that Python cannot abort a call, and has threads.
"""
