package testbed

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Child is a command that cannot outlive the tests, even if they crash.
func Child(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// Pooler puts PgBouncer in transaction mode before a database, and returns the URL through it.
func Pooler(t testing.TB, database string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			Missing(t, "PgBouncer")
		}
	}
	// Its socket is a file, as it cannot pick a free port. It must be open to the user that root changes to.
	folder, err := os.MkdirTemp("/tmp", "chatfold-pooler")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	Must(t, os.Chmod(folder, 0o777))
	direct, err := url.Parse(database)
	Must(t, err)
	password, _ := direct.User.Password()
	settings := filepath.Join(folder, "pgbouncer.ini")
	Must(t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
* = host=%s port=%s user=%s password=%s
[pgbouncer]
unix_socket_dir = %s
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`, direct.Hostname(), direct.Port(), direct.User.Username(), password, folder), 0o644))
	command := Child(program, settings)
	if os.Getuid() == 0 { // it refuses to run as root
		const nobody = 65534
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	Must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	Eventually(t, "PgBouncer listens", func() bool {
		conn, err := net.Dial("unix", filepath.Join(folder, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return fmt.Sprintf("postgres://%s@%s?host=%s&port=6432", direct.User.Username(), direct.Path, folder)
}
