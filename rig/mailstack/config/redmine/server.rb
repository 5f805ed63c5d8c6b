# Debian's Redmine finds an instance's settings, files and logs through Redmine.root.
Dir.chdir '/usr/share/redmine'
$$LOAD_PATH.unshift '/usr/share/redmine/lib'
require 'redmine/multi_tenancy'
Redmine.define_singleton_method(:root) { Pathname.new('$root/redmine') }
require '/usr/share/redmine/config/application'

Rails.application.config.before_initialize { |app| app.config.eager_load = false }
Rails.application.initialize!
ActiveRecord::Migration.verbose = false
ActiveRecord::Base.connection.execute('PRAGMA synchronous = OFF')
ActiveRecord::Base.connection.migration_context.migrate
ActiveRecord::Base.connection.schema_cache.clear!
ActiveRecord::Base.descendants.each(&:reset_column_information)
Redmine::DefaultData::Loader.load('en')

Setting.rest_api_enabled = '1'
Setting.attachment_max_size = (100 * 1024).to_s # KiB
Setting.notified_events = []
admin = User.current = User.find_by!(login: 'admin')
admin.update!(password: SecureRandom.hex(16), must_change_passwd: false)
Project.create!(name: 'Demo', identifier: 'demo', is_public: false)

require 'rack/handler/webrick'
key = admin.api_key
ready = -> { File.write('$root/redmine/api_key', key) }
Rack::Handler::WEBrick.run(Rails.application, Host: '$host', Port: $port, AccessLog: [], StartCallback: ready)
