"""What the perceptron and the SVM share: kernels, one class against the rest, and support vectors."""
