"""The saver: LangGraph's state, and what the server must be told of a graph. It mirrors web/src/langgraph."""
