//go:build unix

package proof

import (
	"os"
	"syscall"
)

func setProcessFrozen(process *os.Process, frozen bool) error {
	if frozen {
		return process.Signal(syscall.SIGSTOP)
	}
	return process.Signal(syscall.SIGCONT)
}
