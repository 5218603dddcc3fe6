"""Characters, spans, sentences and languages."""
