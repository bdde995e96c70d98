package gitlab_test

import (
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestMain(m *testing.M) { testbed.RunSideBySide(m) }
