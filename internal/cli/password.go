package cli

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/mapper/source"
)

func (a *app) passwordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "password FILE",
		Short: "Write a random password to a new file",
		Long: `Write a random password or token to a file that only its owner can read.
A file that exists is left as it is.`,
		Example: a.examples("password nats-password"),
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := writePassword(args[0]); err != nil {
				return source.PathError(args[0], err)
			}
			return nil
		},
	}
}

// writePassword links a finished file into place, so that a crash leaves no
// empty password and two writers agree on one.
func writePassword(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".password-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
