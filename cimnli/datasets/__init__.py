"""What a dataset is: vocabulary, scenes, programs, their wording, and the files that hold them."""
