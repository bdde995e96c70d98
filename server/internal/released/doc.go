// Package released holds only tests: that the data of the released commits keeps opening, and that what the docs of
// the last one show keeps working.
package released
