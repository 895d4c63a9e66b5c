package portgate

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/kubetest"
)

const (
	endpoint       = "192.0.2.1:6443"
	holderVariable = "KUBEREFIT_TEST_HOLDS_GATE"
)

// TestMain is, in a child process, a module that holds the gate until it is killed.
func TestMain(m *testing.M) {
	if os.Getenv(holderVariable) == "" {
		os.Exit(m.Run())
	}
	open, err := Shut(endpoint)
	fmt.Println(err)
	_, _ = os.Stdin.Read(make([]byte, 1))
	open()
}

// newHost returns a function that runs work in a network namespace of its own, and the id of the thread that is in it.
func newHost(t *testing.T) (on func(work func()), thread int) {
	works := make(chan func())
	t.Cleanup(func() { close(works) })
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine, and the namespace with it.
		for work := range works {
			work()
		}
	}()
	on = func(work func()) {
		done := make(chan struct{})
		works <- func() { defer close(done); work() }
		<-done
	}
	var err error
	on(func() { thread, err = unix.Gettid(), unix.Unshare(unix.CLONE_NEWNET) })
	require.NoError(t, err)
	return on, thread
}

func TestTheGate(t *testing.T) {
	kubetest.NeedRoot(t, "iproute2", "ip")
	server, _ := newHost(t)
	client, peer := newHost(t)
	configure := func(script string) func() {
		return func() {
			output, err := exec.Command("sh", "-ec", script).CombinedOutput()
			assert.NoError(t, err, "%s", output)
		}
	}
	server(configure(fmt.Sprintf("ip link set lo up; ip link add near type veth peer name far netns %d; ip address add 192.0.2.1/24 dev near; ip link set near up", peer)))
	client(configure("ip address add 192.0.2.2/24 dev far; ip link set far up"))
	var listener net.Listener
	var err error
	server(func() { listener, err = net.Listen("tcp", endpoint) })
	require.NoError(t, err)
	defer listener.Close()
	dial := func(from func(func())) (connection net.Conn, err error) {
		from(func() { connection, err = net.Dial("tcp", endpoint) })
		if err == nil {
			t.Cleanup(func() { _ = connection.Close() })
		}
		return connection, err
	}
	earlier, err := dial(client)
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	defer accepted.Close()

	server(func() { _, err = Shut("192.0.2.9:6443") })
	require.ErrorContains(t, err, "192.0.2.9 is not an address of this host")

	for _, killed := range []bool{false, true} {
		holder := exec.CommandContext(t.Context(), "/proc/self/exe")
		holder.Env = []string{holderVariable + "=1"}
		input, _ := holder.StdinPipe()
		output, _ := holder.StdoutPipe()
		server(func() { err = holder.Start() })
		require.NoError(t, err)
		answer, _ := bufio.NewReader(output).ReadString('\n')
		require.Equal(t, "<nil>\n", answer)

		_, err = dial(client)
		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
		_, err = dial(server)
		assert.NoError(t, err, "the host's own connections")
		_, _ = earlier.Write([]byte{1})
		_, err = accepted.Read(make([]byte, 1))
		assert.NoError(t, err, "those that exist")

		if killed {
			require.NoError(t, holder.Process.Kill())
		} else {
			require.NoError(t, input.Close())
		}
		assert.Equal(t, killed, holder.Wait() != nil)
		_, err = dial(client)
		assert.NoError(t, err)
	}
}
