package agui

import (
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// patched leaves a value as it is if any step of the JSON Patch does not apply, as AG-UI's client does.
func (c *conversation) patched(value, steps string) (result string, applies bool, err error) {
	const largest, deepest = 8 << 20, 256
	within, tests := forLibrary(steps)
	patch, err := jsonpatch.DecodePatch([]byte(rawjson.List(within)))
	if err != nil {
		return value, false, errors.New("a patch is no JSON Patch")
	}
	c.work += len(value) * (1 + len(within)/messageWork)
	changed, failure := patch.ApplyWithOptions([]byte(`{"v":`+value+"}"), &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: largest})
	if applies = failure == nil; !applies {
		return value, false, nil
	} else if result, err = rawjson.Clean(string(changed), deepest); err != nil || len(result) > largest {
		return value, false, fmt.Errorf("a patch gives a value of more than %d bytes or %d levels", largest, deepest)
	}
	members := objectOf(result)
	for _, member := range members.Object {
		if wanted, isTest := tests[member.Name]; isTest && rawjson.Canonical(member.Value) != rawjson.Canonical(wanted) {
			return value, false, nil
		}
	}
	return members.Get("v"), true, nil
}

// forLibrary rewrites steps for a value that is the member v of an object, since the library takes only lists and
// objects, and cannot replace the whole. Its own test panics on null in a list, so a test copies its value to another
// member. Tests has what each of those must be.
func forLibrary(steps string) (within []string, tests map[string]string) {
	tests = map[string]string{}
	for at, raw := range rawjson.Items(steps) {
		step := objectOf(raw)
		for _, name := range []string{"path", "from"} {
			if step.lacking(name) == "" {
				step.set(name, `"/v`+step.Get(name)[1:])
			}
		}
		if name := fmt.Sprint("test", at); step.text("op") == "test" {
			tests[name], step = step.Get("value"), newObject("op", `"copy"`, "from", step.Get("path"), "path", `"/`+name+`"`)
		}
		if slices.Contains([]string{"add", "remove", "replace", "move", "copy"}, step.text("op")) {
			within = append(within, step.String())
		}
	}
	return within, tests
}
