"""Reading a question, and finding the cluster and the subjects that it names."""
