package server

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoPartOfAPasswordIsInAnError(t *testing.T) {
	for _, url := range []string{
		"postgres://me:SEC@RET@db.invalid/app",
		"postgres://me:SEC/RET@db.invalid/app",
		"postgres://me:12/SECRET@db.invalid/app",
		"postgres://me:12/SEC?a=RET@db.invalid/app",
		"postgres://me:SEC%RET@db.invalid/app",
		"postgres://me:SECRET@db.invalid:port/app",
		"postgres://me:SECRET@db.invalid/app?sslmode=sure",
		"postgres://me:SECRET@[::1/app",
		"postgres://db.invalid/app?password=SEC&RET",
		"postgres:/me:SECRET@db.invalid/app",
		"postgresql+psycopg://me:SECRET@db.invalid/app?sslmode=require",
		"me:SECRET@db.invalid/app?sslmode=require",
		"host=db.invalid password = 'SEC RET",
		"host=db.invalid password=SEC RET",
		"host=db.invalid password = SECRET port=x",
	} {
		_, err := ParseConfig(url)
		require.Error(t, err, url)
		require.NotRegexp(t, "SEC|RET", fmt.Sprintf("%v %#v", err, err), url)
	}
}

func TestAnApplicationsURLServes(t *testing.T) {
	config, err := ParseConfig("postgres://db.invalid/app?user=me@corp&password=a@b&pool_max_conns=4&default_query_exec_mode=simple_protocol")
	require.NoError(t, err)
	require.Equal(t, []string{"me@corp", "a@b"}, []string{config.User, config.Password})
	require.NotContains(t, config.RuntimeParams, "pool_max_conns")
}
