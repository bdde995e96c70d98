package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/store"
)

const tokenFileHelp = "Where the service token is kept when --token is not given. " +
	"By default, the SQLite file's name with .token added, or chatfold.token for PostgreSQL."

type tokenFile string

func (f tokenFile) path(database string) string {
	if store.IsPostgres(database) {
		return cmp.Or(string(f), "chatfold.token")
	}
	return cmp.Or(string(f), database+".token")
}

func readToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("no --token is given, and the token file cannot be read: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("the token file %s is empty", path)
	}
	return token, auth.CheckSecret("the token in "+path, token)
}

func readOrMakeToken(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return readToken(path)
	} else if err != nil {
		return "", fmt.Errorf("no --token is given, and a token file cannot be made: %w", err)
	}
	token := rand.Text() + rand.Text()
	_, err = file.WriteString(token + "\n")
	return token, errors.Join(err, file.Sync(), file.Close())
}
