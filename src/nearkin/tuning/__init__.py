"""Choose a model's settings from a dataset. Nothing here runs at prediction time.

`tune` is the entry point. `text` fits the encoders of text, embeddings and places, `nca` learns a weight for each of
the `views` of a column, and `boosting` fits the guide. `grid` searches k and the vote weighting, and `calibration`
sets the confidence and the ranges.
"""
