"""Finding what lasts in what a user says, and what changes it. No model is involved."""
