"""Writes the word vectors of an installed spaCy model as GloVe text, for `actwise eval --vectors`.

Usage: vectors.py en_core_web_md > vectors.txt
"""

import sys

import spacy

vocabulary = spacy.load(sys.argv[1]).vocab
# Many words share each vector.
rows = [" ".join(f"{value:.4f}" for value in vector.tolist()) for vector in vocabulary.vectors.data]
for key, row in vocabulary.vectors.key2row.items():
    word = vocabulary.strings[key]
    if word == word.lower() and word.split() == [word]:
        print(word, rows[row])
