function varargout = mcx(cfg)
% MCX  Stands in for MCXLAB's MEX function, so that mcxlab.m runs on Turbid.
%
%   [fluence, detp, vol, seeds, traj] = mcx(cfg)
%   devices = mcx('gpuinfo')
%   text = mcx('version')
%
% Each output is a struct array as long as cfg, with its array in .data. New scripts call TURBID.
if ischar(cfg) || isa(cfg, 'string')
    varargout = {about(char(cfg))};
    return
end
if ~isstruct(cfg)
    error('turbid:input', 'cfg must be a struct array, ''gpuinfo'' or ''version''');
end
if isfield(cfg, 'turbid_probe')
    error('turbid:probe', '%.17g ', cfg.vol(:, 1));
end
wanted = max(nargout, 1);
varargout = repmat({repmat(struct('data', []), size(cfg))}, 1, wanted);
names = {'flux', 'detp', 'vol', 'seeds', 'traj'};
for i = 1:numel(cfg)
    one = with_outputs(undo_scaling(cfg(i)), wanted);
    result = turbidlib.call('pmcx', '{}', [fieldnames(one), struct2cell(one)]');
    if wanted > 1
        check_weights(one, result);
    end
    if any(debug_letters(one) == 'T')
        result.flux = given(result, 'traj', []);
    end
    for k = 1:wanted
        varargout{k}(i).data = given(result, names{k}, []);
    end
    result.stat.nphoton = double(result.stat.nphoton);
    result.dref = given(result, 'dref', []);
    result.prop = given(result, 'prop', []);
    for name = setdiff(fieldnames(result)', [names, {'savedetflag'}])
        varargout{1}(i).(name{1}) = result.(name{1});
    end
end
end

function value = given(cfg, name, otherwise_value)
value = otherwise_value;
if isfield(cfg, name) && ~isempty(cfg.(name))
    value = cfg.(name);
end
end

function letters = letters_of(flags, all_letters)
if isnumeric(flags)
    letters = all_letters(bitget(flags, 1:numel(all_letters)) > 0);
else
    letters = upper(char(flags));
end
end

function letters = debug_letters(cfg)
letters = letters_of(given(cfg, 'debuglevel', ''), 'RMPT');
end

function cfg = with_outputs(cfg, wanted)
% Asking for an output is what turns it on.
cfg.issavedet = (wanted >= 2) * max(double(given(cfg, 'issavedet', 1)), 1);
if wanted >= 4
    cfg.issaveseed = 1;
end
if wanted >= 5
    cfg.debuglevel = unique([debug_letters(cfg), 'M']);
end
end

function check_weights(cfg, result)
% mcxlab.m splits the table by cfg.savedetflag, so it drops a column that was not asked for.
asked = letters_of(given(cfg, 'savedetflag', ''), 'DSPMXVWI');
if any(given(result, 'savedetflag', '') == 'W') && ~any(asked == 'W') && ...
        isempty(given(cfg, 'polprop', []))
    warning('turbid:weights', ['the detected photons differ in weight or stand for others, by ' ...
            'the last row of their table: add ''w'' to cfg.savedetflag to have it as w0']);
end
end

function cfg = undo_scaling(cfg)
% Some versions of mcxlab.m multiply a volume of properties by unitinmm, and Turbid takes them per
% mm. So the calling script is handed a volume of ones, to see what it makes of each channel.
vol = given(cfg, 'vol', []);
unit = given(cfg, 'unitinmm', 1);
if ~isfloat(vol) || ndims(vol) < 4 || isequal(unit, 1)
    return
end
stack = dbstack();
script = intersect({stack.name}, {'mcxlab', 'mcxlabcl'});
factors = [];
if ~isempty(script)
    probe = cfg;
    probe.vol = ones(size(vol), class(vol));
    probe.turbid_probe = true;
    try
        feval(script{1}, probe);
    catch failure
        if strcmp(failure.identifier, 'turbid:probe')
            factors = sscanf(failure.message, '%g');
        end
    end
end
if numel(factors) ~= size(vol, 1)
    error('turbid:input', ['vol holds optical properties and unitinmm is %g, but it is unknown ' ...
          'whether the caller has scaled them by that: call turbid(cfg), which takes them per mm'], unit);
end
cfg.vol = vol ./ factors;
if size(vol, 1) == 3 % the property's number and the label must be whole again
    cfg.vol(2:3, :) = round(cfg.vol(2:3, :) * 1024) / 1024;
end
end

function answer = about(what)
if strcmp(what, 'version')
    answer = ['v' turbidlib.call('version', '', cell(2, 0))];
    return
elseif ~strcmp(what, 'gpuinfo')
    error('turbid:input', 'cfg is ''%s''; as a text it must be ''gpuinfo'' or ''version''', what);
end
listing = jsondecode(turbidlib.call('devices', '', cell(2, 0)));
answer = [];
for runtime = as_cells(listing.runtimes)
    for each = as_cells(runtime{1}.devices)
        device = each{1};
        answer = [answer, struct('name', device.name, 'id', device.number, ...
            'runtime', runtime{1}.name, 'gpu', device.gpu, 'devcount', listing.count, ...
            'globalmem', device.memory, 'sm', device.units, 'core', device.units, ...
            'major', 0, 'minor', 0, 'constmem', 0, 'sharedmem', 0, 'regcount', 0, 'clock', 0, ...
            'autoblock', 0, 'autothread', 0, 'maxgate', 0)]; %#ok<AGROW>
    end
end
end

function list = as_cells(list)
% jsondecode gives a struct array if the objects of a list have the same keys, and otherwise a cell.
if ~iscell(list)
    list = num2cell(list);
end
list = list(:)';
end
