"""Makes training data with a Hugging Face tokenizer: see `python -m dtc.tokenize --help`."""
