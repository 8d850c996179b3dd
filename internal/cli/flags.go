package cli

import (
	"errors"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// readEnvironment sets each flag that was not given from its variable.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		variable := "TALLYMILL_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !f.Changed && f.Name != "help" && f.Name != "version" {
			if invalid := flags.Set(f.Name, value); invalid != nil {
				err = errors.Join(err, usagef("%s: %w", variable, explainValue(invalid)))
			}
		}
	})
	return err
}

// explainValue puts what a flag takes in the place of strconv's complaint.
func explainValue(err error) error {
	bad, ok := errors.AsType[*strconv.NumError](err)
	if !ok {
		return err
	}
	advice := "use a whole number"
	switch {
	case errors.Is(bad, strconv.ErrRange):
		advice = "the number is out of range"
	case bad.Func == "ParseBool":
		advice = "use true or false"
	case bad.Func == "ParseFloat":
		advice = "use a number"
	}
	return errors.New(strings.Replace(err.Error(), bad.Error(), advice, 1))
}

// A size is a flag such as 16MiB.
type size[T int | int64] struct{ bytes *T }

func (s size[T]) Set(value string) error {
	n, err := humanize.ParseBytes(value)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New("use a size above zero, such as 4096, 64KiB or 16MiB")
	}
	*s.bytes = T(n)
	return nil
}

func (s size[T]) String() string {
	if *s.bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s.bytes))
}

func (size[T]) Type() string { return "size" }
