"""The ports for models, and their adapters. No model is loaded until it is first used."""
