"""Turns LangChain messages into the entries of a chat.

It has the modules of web/src/langgraph/transcript, and both run the cases in testdata/transcript.
"""
