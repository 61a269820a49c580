"""The operator's console: a client of the agent. `ros/console_client.py` connects it."""
