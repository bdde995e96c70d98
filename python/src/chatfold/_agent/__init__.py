"""What an adapter does for any kind of agent: transport, drafts and draining. It knows no framework."""
