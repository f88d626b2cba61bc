"""Regression Tree Fields (chapter 7): trees regress the potentials of a Gaussian field."""
