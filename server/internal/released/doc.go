// Package released holds only tests: that the data of the released commits keeps opening.
package released
