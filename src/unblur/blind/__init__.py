"""Finding an unknown blur from the picture that it spoiled."""
