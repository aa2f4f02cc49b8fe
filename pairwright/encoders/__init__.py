"""BERT-style bi- and cross-encoders."""
