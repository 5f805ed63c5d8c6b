//! Turns a stranger's files into text or pictures for a model, safely.
