"""Readers for the exports of messengers, and for chat formats other than OpenAI's."""
