package proc

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	maxCommandLine = 32766
	killedCode     = 137 // as after SIGKILL elsewhere
)

// A tree is a job object, which Windows empties when its last handle closes.
type tree struct {
	mu  sync.Mutex
	job windows.Handle // 0 once closed
}

// Expect has nothing to prepare here, since a job is made at once.
func Expect() (done func()) { return func() {} }

func (p *Process) start(path string, cmd Command, stdio Stdio) error {
	path, line, err := commandLine(path, cmd)
	if err != nil {
		return err
	}
	if len(line) > maxCommandLine {
		return ErrTooLong
	}
	if p.job, err = newJob(); err != nil {
		return err
	}
	// Suspended, it can start nothing before it is in the job.
	process, err := os.StartProcess(path, cmd.Argv, &os.ProcAttr{
		Dir: cmd.Dir, Env: cmd.Env, Files: []*os.File{stdio.In, stdio.Out, stdio.Err},
		Sys: &syscall.SysProcAttr{CmdLine: line, CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW},
	})
	if err != nil {
		return errors.Join(err, windows.CloseHandle(p.job))
	}
	p.pid = process.Pid
	if err := p.enlist(process); err != nil {
		return errors.Join(err, process.Kill(), process.Release(), windows.CloseHandle(p.job))
	}
	go p.watch(process)
	return nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// enlist puts a suspended process in the job and lets it run.
func (p *Process) enlist(process *os.Process) (err error) {
	handleErr := process.WithHandle(func(handle uintptr) {
		if err = windows.AssignProcessToJobObject(p.job, windows.Handle(handle)); err != nil {
			return
		}
		// The documented call needs the main thread's handle, which os has closed.
		if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(handle); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	return errors.Join(handleErr, err)
}

func (p *Process) watch(process *os.Process) {
	defer p.noteGone()
	p.code = killedCode
	if state, err := process.Wait(); err == nil {
		p.code = state.ExitCode()
	}
	p.stop()
	// Ending a job only begins to end its processes, whose open files can't be removed meanwhile.
	const patience = 3 * time.Second
	for began := time.Now(); p.hasMembers() && time.Since(began) < patience; {
		time.Sleep(5 * time.Millisecond)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = windows.CloseHandle(p.job)
	p.job = 0
}

func (p *Process) hasMembers() bool {
	var accounts struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_, _   uint32
		active uint32
		_      uint32
	}
	err := windows.QueryInformationJobObject(p.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounts)), uint32(unsafe.Sizeof(accounts)), nil)
	return err == nil && accounts.active > 0
}

func (p *Process) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.job != 0 {
		_ = windows.TerminateJobObject(p.job, killedCode)
	}
}

// readNow is never reached with data left: pipes have no deadlines here, and nothing escapes a job.
func readNow(*os.File, []byte) int { return 0 }
