package wintask

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"time"
)

// definition is what a task does, and when.
type definition struct {
	User        string `arg:"user_name" default:"System" doc:"Whom it runs as."`
	Password    string `arg:"password" doc:"That user's password; without one it runs only while the user is logged on."`
	Description string `arg:"description" doc:"What it is for."`
	Enabled     bool   `arg:"enabled" default:"true" doc:"Whether it runs."`

	Action    string `arg:"action_type" default:"Execute" doc:"Execute."`
	Cmd       string `arg:"cmd,required" doc:"The program."`
	Arguments string `arg:"arguments" doc:"The rest of its command line."`
	Folder    string `arg:"start_in" doc:"The folder to run in."`

	Trigger  string   `arg:"trigger_type,required" doc:"Once, Daily, Weekly, OnBoot, OnLogon, OnIdle or OnTaskCreation."`
	Date     string   `arg:"start_date" doc:"The first day, as 2030-12-31."`
	Time     string   `arg:"start_time" default:"00:00" doc:"The time of day, as '23:30' in quotes."`
	Days     int      `arg:"days_interval" default:"1" doc:"For Daily: every how many days."`
	Weeks    int      `arg:"weeks_interval" default:"1" doc:"For Weekly: every how many weeks."`
	Weekdays []string `arg:"days_of_week" doc:"For Weekly: Monday and so on."`
	Repeat   string   `arg:"repeat_interval" doc:"Repeat after so long, such as '5 minutes'."`
	For      string   `arg:"repeat_duration" doc:"Repeat for so long; by default without end."`

	Limit   string `arg:"execution_time_limit" default:"3 days" doc:"End it after so long."`
	OnMains bool   `arg:"ac_only" default:"true" doc:"Do not start it on batteries."`
	CatchUp bool   `arg:"start_when_available" doc:"Make up for a start that was missed."`
}

// serviceID returns the id of the user, if that is one of the accounts that have no password.
func (d definition) serviceID() string {
	name := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(d.User), `nt authority\`), " ", "")
	return map[string]string{"system": "S-1-5-18", "localservice": "S-1-5-19", "networkservice": "S-1-5-20"}[name]
}

func (d definition) password() string {
	if d.serviceID() != "" {
		return ""
	}
	return d.Password
}

// element is left out if it would be empty.
func element(name string, content ...string) string {
	if joined := strings.Join(content, ""); joined != "" {
		return "<" + name + ">" + joined + "</" + name + ">"
	}
	return ""
}

func leaf(name string, content any) string {
	return element(name, html.EscapeString(fmt.Sprint(content)))
}

// period turns "5 minutes" into PT5M.
func period(text string) (string, error) {
	if text == "" || text == "False" || strings.EqualFold(text, "Indefinitely") {
		return "", nil
	}
	count, unit, _ := strings.Cut(text, " ")
	form := map[string]string{"second": "PT%dS", "minute": "PT%dM", "hour": "PT%dH",
		"day": "P%dD"}[strings.TrimSuffix(unit, "s")]
	n, err := strconv.Atoi(count)
	if err != nil || n < 1 || form == "" {
		return "", fmt.Errorf("'%s' is not a length of time such as '5 minutes'", text)
	}
	return fmt.Sprintf(form, n), nil
}

// start is a fixed day in the past unless one is given, so that the same state always makes the same task.
func (d definition) start() (string, error) {
	for _, day := range []string{"2006-01-02", "2006/01/02", "1-2-06", "1/2/06", "1-2-2006", "1/2/2006"} {
		for _, clock := range []string{"15:04", "15:04:05", "3:04 PM", "3:04:05 PM"} {
			if at, err := time.Parse(day+" "+clock, cmp.Or(d.Date, "2001-01-01")+" "+d.Time); err == nil {
				return at.Format("2006-01-02T15:04:05"), nil
			}
		}
	}
	return "", fmt.Errorf("start_date and start_time must be such as 2030-12-31 and '23:30', not '%s' and '%s'", d.Date, d.Time)
}

func (d definition) trigger() (string, error) {
	start, badStart := d.start()
	every, badInterval := period(d.Repeat)
	lasting, badDuration := period(d.For)
	repetition := element("Repetition", leaf("Interval", every), leaf("Duration", lasting))
	common, err := leaf("StartBoundary", start)+repetition, cmp.Or(badStart, badInterval, badDuration)
	switch d.Trigger {
	case "Once":
		if d.Date == "" {
			return "", fmt.Errorf("the trigger %s needs a start_date", d.Trigger)
		}
		return element("TimeTrigger", common), err
	case "Daily":
		return element("CalendarTrigger", common, element("ScheduleByDay", leaf("DaysInterval", d.Days))), err
	case "Weekly":
		days := ""
		for _, day := range d.Weekdays {
			if !slices.Contains(strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday"), day) {
				return "", fmt.Errorf("'%s' is not a day such as Monday", day)
			}
			days += "<" + day + "/>"
		}
		if days == "" {
			return "", fmt.Errorf("the trigger %s needs days_of_week", d.Trigger)
		}
		return element("CalendarTrigger", common,
			element("ScheduleByWeek", leaf("WeeksInterval", d.Weeks), element("DaysOfWeek", days))), err
	case "OnBoot", "OnLogon", "OnIdle":
		return element(strings.TrimPrefix(d.Trigger, "On")+"Trigger", common), err
	case "OnTaskCreation":
		return element("RegistrationTrigger", common), err
	}
	return "", fmt.Errorf("the trigger_type '%s' is not supported; "+
		"use Once, Daily, Weekly, OnBoot, OnLogon, OnIdle or OnTaskCreation", d.Trigger)
}

// document is the task in the scheduler's XML. It never holds the password.
func (d definition) document(source string) (string, error) {
	trigger, err := d.trigger()
	limit, badLimit := period(d.Limit)
	if d.Action != "Execute" {
		err = fmt.Errorf("the action_type '%s' is not supported; Windows has only Execute now", d.Action)
	}
	logon := "InteractiveToken"
	if d.serviceID() != "" {
		logon = ""
	} else if d.Password != "" {
		logon = "Password"
	}
	return `<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">` +
		element("RegistrationInfo", leaf("Source", source), leaf("Description", d.Description)) +
		element("Triggers", trigger) +
		`<Principals><Principal id="Author">` + leaf("UserId", cmp.Or(d.serviceID(), d.User)) + leaf("LogonType", logon) +
		leaf("RunLevel", "HighestAvailable") + `</Principal></Principals>` +
		element("Settings", leaf("DisallowStartIfOnBatteries", d.OnMains), leaf("StartWhenAvailable", d.CatchUp),
			leaf("Enabled", d.Enabled), leaf("ExecutionTimeLimit", cmp.Or(limit, "PT0S"))) +
		`<Actions Context="Author">` +
		element("Exec", leaf("Command", d.Cmd), leaf("Arguments", d.Arguments), leaf("WorkingDirectory", d.Folder)) +
		`</Actions></Task>`, cmp.Or(err, badLimit)
}
