-- Work in a folder's lasting host: taking it up, and leaving it.
local bookmark = require("harness.internal.bookmark")
local earlier = require("harness.internal.earlier")

local GOES_ON = "The run in %s goes on. Stop it with `harness stop` there, or with :Harness stop."

local M = {}

---Asks for a session's events from where they were left. A run in a terminal's own process has none to give.
---@param project harness.Project
---@param id string
---@param after_seq integer
local function follow(project, id, after_seq)
  local daemon = project.daemon
  if not daemon or daemon.followed[id] then
    return
  end
  daemon.followed[id] = true
  for _, request in ipairs(project.orphans) do
    if request.sessionId == id then
      project:queue(request)
    end
  end
  project:request("session/subscribe", { sessionId = id, afterSeq = project.seen[id] or after_seq }, nil, function()
    return true
  end)
end

---Follows the folder's run, if another client began it.
---@param project harness.Project
function M.follow_run(project)
  project:request("status", {}, function(status)
    if status.run and status.run.sessionId ~= status.sessionId then
      project.run_id = not status.run.step and status.run.runId or nil
      follow(project, status.run.sessionId, status.run.afterSeq)
    end
  end, function()
    return true -- the command that started the daemon reports it
  end)
end

---Makes a session the conversation's, shows the last page of its history, and then calls back.
---@param project harness.Project
---@param session { sessionId: string, lastSeq: integer }
---@param on_done fun()
---@param conversation? harness.Conversation by default the project's
function M.take_up(project, session, on_done, conversation)
  local id = session.sessionId
  conversation = conversation or project.conversation
  conversation.id = id
  if project.seen[id] then
    follow(project, id, project.seen[id])
    return on_done()
  end
  earlier.page_start(project, { sessionId = id, inherited = false, beforeSeq = session.lastSeq + 1 }, function(after_seq)
    earlier.begin(project, conversation, after_seq, function()
      follow(project, id, after_seq)
      on_done()
    end)
  end)
end

---Takes up the host's run, and the folder's last conversation. The conversation's messages wait for that.
---@param project harness.Project
function M.rejoin(project)
  if project.daemon.attached then
    M.follow_run(project)
  end
  local conversation = project.conversation
  local id = conversation.id or not conversation.fresh and bookmark.read(project.cwd)
  if not id then
    return
  end
  local release = conversation:hold()
  project:request("session/list", { cwd = project.cwd }, function(result)
    for _, session in ipairs(result.sessions) do
      if session.sessionId == id and session.state ~= "elsewhere" then
        return M.take_up(project, session, release, conversation)
      end
    end
    release()
  end, function()
    release()
    return true
  end)
end

---@param project harness.Project
---@return boolean
local function outlives(project)
  return project.daemon ~= nil and project.daemon.attached and project.run_id ~= nil
end

---Says that a run will outlive Neovim, and offers to stop it. Once Neovim is exiting, it would wait here through a hang-up.
---@param project harness.Project
function M.offer_to_stop(project)
  if not outlives(project) then
    return
  elseif vim.fn.confirm(GOES_ON:format(project.cwd), "&Leave it running\n&Stop it") == 2 then
    project:request("stop", { runId = project.run_id })
    vim.wait(10000, function()
      return not project.run_id
    end)
  end
end

---Says so where nobody can be asked.
---@param project harness.Project
function M.say_it_goes_on(project)
  if outlives(project) then
    io.stderr:write(GOES_ON:format(project.cwd), "\n")
  end
end

return M
