"""Systems that score windows of speech with one classifier, such as the built-in `general`."""
