package ivm

import (
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/pipeline"
)

// Explanation says how a view is kept up: its Mode, the Reason for a rerun, the tree of operators from
// Root, and Advice on indexes. Its String and Mermaid methods draw it.
type Explanation = pipeline.Explanation

// Stats is an engine's counters, and in Views each open query with its subscribers, rows and Explanation.
type Stats = engine.Stats
