package sqlite

import (
	"database/sql/driver"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDriverIsTheVersionThatErrorsAskFor(t *testing.T) {
	require.NoError(t, probeDriver())
	module, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	require.Contains(t, string(module), "modernc.org/sqlite "+driverVersion)
}

// changedConn stands for a driver whose statements have renamed their handle.
type changedConn struct{ driver.Conn }

func (c *changedConn) Prepare(sql string) (driver.Stmt, error) {
	stmt, err := c.Conn.Prepare(sql)
	return &struct{ driver.Stmt }{stmt}, err
}

func TestADriverWithOtherFieldsIsRefused(t *testing.T) {
	conn := open(t)
	conn.driver = &changedConn{conn.driver}
	require.ErrorContains(t, conn.probe(), "no uintptr named pstmt")

	other, err := Open(":memory:")
	require.NoError(t, err)
	other.tls.Close()
	_, err = Wrap(&changedConn{other.driver})
	require.ErrorContains(t, err, driverVersion+" is needed")
	require.ErrorContains(t, err, "no uintptr named db")

	require.Error(t, stmtHandle.check(&struct{ pstmt int }{pstmt: 1}))
}

func TestCallbacksThatCannotBeFoundAreRefused(t *testing.T) {
	require.ErrorContains(t, open(t).probe(), "callbacks cannot be found") // it has none of the probe's
}
