//go:build !unix

package proof

import (
	"errors"
	"os"
)

func setProcessFrozen(*os.Process, bool) error {
	return errors.New("freezing a process requires SIGSTOP and SIGCONT, which only Unix supports")
}
