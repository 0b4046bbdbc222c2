package physical_test

// No plan sets these yet.
func init() { unwired = append(unwired, "Path.Sorted", "Path.Chunk") }
