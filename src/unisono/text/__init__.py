"""Line and n-best files, languages, lossless tokens and protected spans."""
