package physical_test

// No plan sets these yet.
func init() {
	unwired = append(unwired, "Path.Sorted", "Path.Chunk", "Path.Tested", "Source.Summary", "Recall.Unread", "Take.Margin")
}
