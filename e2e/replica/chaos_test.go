package replica_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	random "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

// process is a child that must live until it is killed.
type process struct {
	role
	t       *testing.T
	kill    func()
	stdin   io.Writer
	answers chan string // closed when it dies
}

func (p *process) start() {
	self, err := os.Executable()
	require.NoError(p.t, err)
	text, err := json.Marshal(p.role)
	require.NoError(p.t, err)
	ctx, kill := context.WithCancel(context.Background())
	cmd, stderr := exec.CommandContext(ctx, self), &strings.Builder{}
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+string(text), "GORACE=halt_on_error=1"), stderr
	p.stdin, err = cmd.StdinPipe()
	require.NoError(p.t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(p.t, err)
	require.NoError(p.t, cmd.Start())
	answers := make(chan string, 1)
	go func() {
		defer close(answers)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			answers <- lines.Text()
		}
		if err := cmd.Wait(); ctx.Err() == nil {
			p.t.Errorf("%s died by itself: %v", p.Name, err)
		}
		if p.t.Failed() {
			p.t.Logf("%s:\n%s", p.Name, stderr)
		}
	}()
	p.answers, p.kill = answers, func() {
		kill()
		for range answers {
		}
	}
	p.t.Cleanup(p.kill)
}

func (p *process) digestAt(position replica.Position) string {
	_, err := fmt.Fprintln(p.stdin, position)
	require.NoError(p.t, err)
	select {
	case answer, alive := <-p.answers:
		require.True(p.t, alive, p.Name)
		return answer
	case <-time.After(natstest.Patience):
		require.FailNow(p.t, p.Name+" has not caught up")
		return ""
	}
}

func freePorts(t *testing.T, n int) (ports []int) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// startCluster starts three servers, which only holders of the token can use.
func startCluster(t *testing.T) (servers []*process, url, token string) {
	ports, token := freePorts(t, 6), rand.Text()
	urls := func(ports []int) string {
		return fmt.Sprintf("nats://127.0.0.1:%d,nats://127.0.0.1:%d,nats://127.0.0.1:%d", ports[0], ports[1], ports[2])
	}
	for i := range 3 {
		servers = append(servers, &process{t: t, role: role{
			Kind: "server", Name: fmt.Sprint("server", i), Path: t.TempDir(), URL: urls(ports[3:]), Token: token, Port: ports[i], RoutePort: ports[3+i],
		}})
		servers[i].start()
	}
	return servers, urls(ports), token
}

// transfer moves money between accounts until the returned function is called. Some batches need several messages.
func (r *rig) transfer() (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			from, memo := random.IntN(accounts), 10
			if i%20 == 0 {
				memo = 20000
			}
			_, err := r.primary.SQL().Exec(`UPDATE account SET balance = balance + iif(id = ?1, -?3, ?3), moves = moves + 1,
				memo = randomblob(?4) WHERE id IN (?1, ?2)`, 1+from, 1+(from+1+random.IntN(accounts-1))%accounts, random.IntN(100), memo)
			if !errors.Is(err, ivm.ErrBusy) && !assert.NoError(r, err) {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		writer.Wait()
	}
	r.Cleanup(stop)
	return stop
}

// leader waits until the stream has a leader and every server is up to date with it.
func (r *rig) leader(servers []*process) (at int) {
	js := r.jetStream()
	r.eventually("the stream has three current replicas", func() bool {
		ctx, cancel := context.WithTimeout(r.ctx, 2*time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, replica.DefaultStream)
		if err != nil {
			return false
		}
		cluster := stream.CachedInfo().Cluster
		at = slices.IndexFunc(servers, func(p *process) bool { return p.Name == cluster.Leader })
		return at >= 0 && len(cluster.Replicas) == 2 && cluster.Replicas[0].Current && cluster.Replicas[1].Current
	})
	return at
}

func TestFollowersOutlastTheKillingOfEveryKindOfProcess(t *testing.T) {
	servers, url, token := startCluster(t)
	r := rigOn(t, nil, natstest.Connect(t, url, nats.Token(token), nats.RetryOnFailedConnect(true)), fmt.Sprintf(`
		CREATE TABLE account (id INTEGER PRIMARY KEY, balance, moves, memo);
		INSERT INTO account SELECT i, %d, 0, NULL FROM %s`, opening, numbers(accounts)))
	client := func(kind, name, path string) *process {
		p := &process{t: t, role: role{Kind: kind, Name: name, Path: path, URL: url, Token: token}}
		p.start()
		return p
	}
	publisher := client("publisher", "publisher", r.path)
	followers := []*process{client("follower", "memory", ""), client("follower", "file1", filePath(t)), client("follower", "file2", filePath(t))}
	r.leader(servers)
	stopWriting := r.transfer()
	catchUp := func() {
		position := r.position()
		for _, f := range followers {
			f.digestAt(position)
		}
	}
	restart := func(victims ...*process) {
		catchUp()
		time.Sleep(random.N(200 * time.Millisecond))
		for _, p := range victims {
			p.kill()
		}
		for _, p := range victims {
			p.start()
		}
	}

	rounds := 1
	if os.Getenv("FRESHET_LONG") != "" {
		rounds = 6
	}
	for round := range rounds {
		restart(publisher)
		restart(followers[0], followers[1+round%2])

		catchUp()
		leader := servers[r.leader(servers)]
		leader.kill()
		r.exec(`UPDATE account SET moves = moves + 1`)
		catchUp() // on the two servers that are left
		leader.start()

		if rounds > 1 {
			restart(servers[(r.leader(servers)+1)%3])
			r.exec(fmt.Sprintf(`ALTER TABLE account ADD COLUMN added%d DEFAULT %[1]d`, round))
			restart(servers[r.leader(servers)], publisher, followers[round%3])
		}
	}
	if rounds > 1 {
		restart(servers...)
	}
	stopWriting()
	for _, f := range followers {
		require.Equal(t, digest(r.answer(allAccounts)), f.digestAt(r.position()), f.Name)
	}
}
