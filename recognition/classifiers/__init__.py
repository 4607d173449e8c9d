"""The SVM and the SVM tree."""
