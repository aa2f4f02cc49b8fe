"""A provider on 127.0.0.1 that speaks OpenAI's chat API, DashScope's native one, and Batch."""
