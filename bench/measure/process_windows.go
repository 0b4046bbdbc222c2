package measure

import "time"

// CPU is not measured on Windows.
func CPU() time.Duration { return 0 }

// Descriptors are not counted on Windows.
func Descriptors() int { return 0 }
