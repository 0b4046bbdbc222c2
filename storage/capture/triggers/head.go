package triggers

// HeadSQL selects the log's identity, the schema version and the number of the log's last entry, on any
// connection. It fails if the file has no log.
const HeadSQL = `SELECT log, (SELECT schema_version FROM pragma_schema_version),
	(SELECT coalesce(max(seq), 0) FROM main.` + logTable + `) FROM main.` + stateTable

// Schema returns the file's schema version at p.
func (p Position) Schema() int64 { return p.schema }
