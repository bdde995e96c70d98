// Package released holds only tests: that the data of the released commit keeps opening, and that programs
// written against its Go packages keep compiling.
package released
