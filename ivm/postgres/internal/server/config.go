// Package server connects to Postgres, and keeps a follower's publication and slot there. Its errors say what to
// do, and never hold a password.
package server

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	userinfo    = regexp.MustCompile(`^postgres(ql)?://[^@/]*@`)
	settingName = regexp.MustCompile(`^[\w.]+$`)
	credentials = regexp.MustCompile(`[?&](user|password|sslpassword)=[^&]*`)

	errMalformed = errors.New("the URL is malformed, and is not shown since it may hold a password: " +
		"in a name or a password, write @ as %40, / as %2F, ? as %3F, & as %26, % as %25 and a space as %20")
)

// ParseConfig reads a URL or a list of keywords, and then the PG variables and the password file, as libpq does.
func ParseConfig(url string) (*pgx.ConnConfig, error) {
	// With a stray @, a part of the password would be taken for the host or the database, and be shown as that.
	if strings.Contains(url, "://") && strings.Contains(credentials.ReplaceAllString(userinfo.ReplaceAllString(url, ""), ""), "@") {
		return nil, errMalformed
	}
	config, err := pgx.ParseConfig(url)
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		failure.ConnString = "" // which pgx masks only as far as it can
		_, reason, _ := strings.Cut(failure.Error(), ": ")
		if strings.HasPrefix(reason, "failed to parse") { // and then quotes the part that it failed on
			return nil, errMalformed
		}
		return nil, fmt.Errorf("the connection's settings: %s", reason)
	}
	if err != nil {
		return nil, err
	}
	for name := range config.RuntimeParams {
		if !settingName.MatchString(name) { // the server would quote it
			return nil, errMalformed
		}
		if name == "replication" || strings.HasPrefix(name, "pool_") { // pgxpool's, so that the application's URL serves
			delete(config.RuntimeParams, name)
		}
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "freshet")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	config.DefaultQueryExecMode, config.StatementCacheCapacity = pgx.QueryExecModeCacheStatement, 32
	return config, nil
}
