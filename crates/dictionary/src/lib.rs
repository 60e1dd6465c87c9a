//! Dictionaries, and training samples made with them.
