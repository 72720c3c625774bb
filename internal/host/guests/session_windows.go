package guests

import "syscall"

// OwnSession is nil, since there are no lasting hosts on Windows.
func OwnSession() *syscall.SysProcAttr { return nil }
